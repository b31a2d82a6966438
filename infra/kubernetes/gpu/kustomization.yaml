apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wastelens
resources: [../base]
configMapGenerator:
  - name: wastelens
    behavior: merge
    literals: [WASTELENS_TRITON_GPU=true]
patches:
  - target: {kind: Deployment, name: triton}
    patch: |
      - {op: add, path: /spec/template/spec/initContainers/0/args/-, value: --gpu}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists}]
  # Its CPU use is only a rough sign of a GPU's load, so the count of GPUs has a low bound.
  - target: {kind: HorizontalPodAutoscaler, name: triton}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 8}
