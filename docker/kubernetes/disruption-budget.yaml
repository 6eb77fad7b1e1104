apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tensord
  labels: {app.kubernetes.io/name: tensord}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tensord}
