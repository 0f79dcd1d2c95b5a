apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
# Set the image here or in an overlay. Use a released image, or your own build of the Dockerfile.
images:
  - name: event-mirror
    newName: event-mirror
    newTag: 0.3.0
