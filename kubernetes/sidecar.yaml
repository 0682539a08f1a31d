# dotprof beside one application, which it finds through a shared /tmp. See docs/deployment.md.
# Needs Kubernetes 1.29, and fits the Pod Security level `restricted`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      # Optional. It lets dotprof read the application's thread CPU times.
      shareProcessNamespace: true
      securityContext:
        # One user for both containers, since only its owner can use a diagnostic socket.
        runAsUser: 1654
        runAsGroup: 1654
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shop
          image: registry.example.com/shop
          env:
            - {name: DOTPROF_SERVICE, value: shop}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sockets, mountPath: /tmp}
      # With restartPolicy Always this is a sidecar (Kubernetes 1.29), which stops after the application and so stores
      # its last window. The pod neither starts nor is ready unless this container runs. So give it no probe of any kind:
      # --supervise keeps it running, and restarts a daemon that fails, hangs or outgrows --memory-limit.
      initContainers:
        - name: dotprof
          image: registry.example.com/dotprof
          restartPolicy: Always
          args:
            - daemon
            - --supervise
            - --memory-limit=192MiB
            - --socket-dir=/tmp
            - --listen=0.0.0.0:6060
            - --listen-token-file=/run/secrets/dotprof/token
            - --history-size=200MiB
            # - --push=http://pyroscope.monitoring:4040
            # - --push-grafana-ids
          env:
            - {name: DOTPROF_STATE_DIR, value: /var/lib/dotprof}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: DOTPROF_LABELS, value: "namespace=$(NAMESPACE),node=$(NODE),host=$(NODE)"}
          ports:
            - {name: dotprof, containerPort: 6060}
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            # Far above --memory-limit, since at this limit the kernel kills the whole container.
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sockets, mountPath: /tmp}
            - {name: history, mountPath: /var/lib/dotprof}
            - {name: token, mountPath: /run/secrets/dotprof, readOnly: true}
      volumes:
        - {name: sockets, emptyDir: {}}
        # No sizeLimit, past which the pod would be evicted: --history-size bounds it.
        - {name: history, emptyDir: {}}
        # Optional, so that the pod starts without it. The daemon waits for it.
        - {name: token, secret: {secretName: dotprof, optional: true}}
