# dotprof beside one application, which it finds through a shared /tmp. See docs/deployment.md.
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
          volumeMounts:
            - {name: sockets, mountPath: /tmp}
      # With restartPolicy Always this is a sidecar (Kubernetes 1.29), which stops after the application and so stores
      # its last window. It has no start-up or readiness probe: the application must never wait for its profiler.
      initContainers:
        - name: dotprof
          image: registry.example.com/dotprof
          restartPolicy: Always
          args:
            - daemon
            - --socket-dir=/tmp
            - --listen=0.0.0.0:6060
            - --listen-token-file=/run/secrets/dotprof/token
            - --history-size=200MiB
            # - --push=http://pyroscope.monitoring:4040
          env:
            - {name: DOTPROF_STATE_DIR, value: /var/lib/dotprof}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: DOTPROF_LABELS, value: "namespace=$(NAMESPACE)"}
          ports:
            - {name: dotprof, containerPort: 6060}
          livenessProbe:
            # An application cannot exit while its stream goes unread, so a wedged daemon must be restarted.
            httpGet: {path: /healthz, port: dotprof}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: {cpu: 20m, memory: 32Mi}
            limits: {memory: 256Mi}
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
        - {name: history, emptyDir: {sizeLimit: 512Mi}}
        - {name: token, secret: {secretName: dotprof}}
