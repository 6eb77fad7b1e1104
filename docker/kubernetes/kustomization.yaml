# Name your image below, then: kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, services.yaml, autoscaler.yaml, disruption-budget.yaml]
images:
  - name: tensord
    newName: tensord
    newTag: latest
