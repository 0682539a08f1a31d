# One dotprof on each node, for every .NET process there. The pods need no change. See docs/deployment.md.
# Needs Kubernetes 1.30, for appArmorProfile, and a namespace at the Pod Security level `privileged`.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dotprof
spec:
  selector:
    matchLabels: {app: dotprof}
  template:
    metadata:
      labels: {app: dotprof}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      terminationGracePeriodSeconds: 10
      containers:
        - name: dotprof
          image: registry.example.com/dotprof
          args:
            - daemon
            - --listen=0.0.0.0:6060
            - --listen-token-file=/run/secrets/dotprof/token
            # - --push=http://pyroscope.monitoring:4040
            # - --push-grafana-ids
          env:
            - {name: DOTPROF_STATE_DIR, value: /var/lib/dotprof}
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # Otherwise `host` would be the name of this pod.
            - {name: DOTPROF_LABELS, value: "node=$(NODE),host=$(NODE)"}
          ports:
            - {name: dotprof, containerPort: 6060}
          livenessProbe:
            # An application cannot exit while its stream goes unread, so a wedged daemon must be restarted.
            httpGet: {path: /healthz, port: dotprof}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /healthz, port: dotprof}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Add SYS_ADMIN on Debian's nodes with kernel.perf_event_paranoid at 3, and Ubuntu's with it at 4.
              add: [SYS_PTRACE, DAC_OVERRIDE, PERFMON]
            # The default profiles can refuse perf_event_open and the /proc entries of other containers.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: history, mountPath: /var/lib/dotprof}
            - {name: token, mountPath: /run/secrets/dotprof, readOnly: true}
      volumes:
        - {name: history, hostPath: {path: /var/lib/dotprof-node, type: DirectoryOrCreate}}
        - {name: token, secret: {secretName: dotprof}}
