apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tensord
  labels: {app.kubernetes.io/name: tensord}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tensord}
  minReplicas: 3
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
