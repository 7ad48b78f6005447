# OpenCode with agentwatchd as a native sidecar (Kubernetes 1.29 or later). docs/docker.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agentwatchd
data:
  agentwatchd.toml: |
    token_file = "/run/secrets/operator_token"
    host_token_file = "/run/secrets/host_token"

    [policy]
    keep_going = true # Nobody attends these sessions, so an offer to go on is taken up.

    [hosts.opencode]
    url = "http://127.0.0.1:4096"
    password_file = "/run/secrets/opencode_password"
---
apiVersion: v1
kind: Service
metadata:
  name: opencode
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: opencode
  ports:
    - {name: opencode, port: 4096}
    - {name: metrics, port: 7434}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: opencode
spec:
  serviceName: opencode
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: opencode
  template:
    metadata:
      labels:
        app.kubernetes.io/name: opencode
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7434"
    spec:
      automountServiceAccountToken: false
      # A Service named agentwatchd would otherwise add AGENTWATCHD_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Puts the plugin where OpenCode reads it, and ends.
        - name: connect
          image: agentwatchd:0.2.0
          args: [connect, opencode, --yes]
          env:
            - {name: AGENTWATCHD_CONFIG, value: /etc/agentwatchd/agentwatchd.toml}
            - {name: XDG_CONFIG_HOME, value: /config}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/agentwatchd, readOnly: true}
            - {name: host-secrets, mountPath: /run/secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/agentwatchd}
            - {name: opencode, mountPath: /config, subPath: config}
        - name: agentwatchd
          image: agentwatchd:0.2.0
          restartPolicy: Always
          ports:
            - {name: metrics, containerPort: 7434}
          # No readiness probe: a full journal must not take OpenCode out of its Service.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/agentwatchd, readOnly: true}
            - {name: all-secrets, mountPath: /run/secrets, readOnly: true}
            - {name: state, mountPath: /var/lib/agentwatchd}
      containers:
        # It gets neither the operator token nor the daemon's state, so an agent cannot lift its own limits.
        - name: opencode
          image: agentwatchd-opencode:1.19.5
          ports:
            - {name: opencode, containerPort: 4096}
          envFrom:
            - secretRef: {name: opencode-provider, optional: true} # Your provider's key.
          readinessProbe:
            tcpSocket: {port: opencode}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: host-secrets, mountPath: /run/secrets, readOnly: true}
            - {name: opencode, mountPath: /config, subPath: config}
            - {name: opencode, mountPath: /home/opencode, subPath: home}
            - {name: opencode, mountPath: /workspace, subPath: workspace}
      volumes:
        - name: settings
          configMap: {name: agentwatchd}
        - name: all-secrets
          secret: {secretName: agentwatchd}
        - name: host-secrets
          secret:
            secretName: agentwatchd
            items:
              - {key: host_token, path: host_token}
              - {key: opencode_password, path: opencode_password}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2Gi}}
    - metadata: {name: opencode}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
