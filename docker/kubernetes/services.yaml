# One address. Each connection goes to one replica.
apiVersion: v1
kind: Service
metadata:
  name: tensord
  labels: {app.kubernetes.io/name: tensord}
spec:
  selector: {app.kubernetes.io/name: tensord}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    - {name: http, port: 8000, targetPort: http, appProtocol: http}
---
# One address per replica, for clients that balance each call themselves.
apiVersion: v1
kind: Service
metadata:
  name: tensord-headless
  labels: {app.kubernetes.io/name: tensord}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tensord}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
