# Needs a secret named hedgerow with the keys `tokens` and `redis-password`: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - hedgerow.yaml
  - redis.yaml
images:
  - name: hedgerow
    newName: hedgerow # Name the place where you pushed the image.
    newTag: 0.3.0
