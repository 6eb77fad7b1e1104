apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord
  labels: {app.kubernetes.io/name: tensord}
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: tensord}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tensord}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      # Service links would add variables named TENSORD_*, which is where flags are read from.
      enableServiceLinks: false
      # Longer than the drain delay and the drain timeout together.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tensord}
      containers:
        - name: tensord
          image: tensord
          args:
            - --log_format=json
            - --metrics_listen=0.0.0.0:9464
            # Time for the Services to stop sending new calls here.
            - --drain_delay=5s
            - --drain_timeout=30s
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9464}
          # The server takes its workers and its memory budget from the limits.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          # Ten minutes to load the models, before the other probes begin.
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50051}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
