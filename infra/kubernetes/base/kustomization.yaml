apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wastelens
resources:
  - ../../nginx
  - analytics.yaml
  - augmentation.yaml
  - balancer.yaml
  - classification.yaml
  - detection.yaml
  - evaluation.yaml
  - gateway.yaml
  - network.yaml
  - storage.yaml
  - training.yaml
  - triton.yaml
patches:
  - path: every-service.yaml
    target: {labelSelector: runs=wastelens}
configMapGenerator:
  - name: wastelens
    literals:
      # TLS ends at the balancer, and network.yaml keeps all else out.
      - WASTELENS_BEHIND_PROXY=true
      - WASTELENS_HTTP_PORT=8080
      - WASTELENS_DETECTION_ADDRESS=detection:50051
      - WASTELENS_CLASSIFICATION_ADDRESS=classification:50051
      - WASTELENS_STORAGE_ADDRESS=storage:50051
      - WASTELENS_ANALYTICS_ADDRESS=analytics:50051
      - WASTELENS_EVALUATION_ADDRESS=evaluation:50051
      - WASTELENS_TRAINING_ADDRESS=training:50051
      - WASTELENS_AUGMENTATION_ADDRESS=augmentation:50051
      - WASTELENS_TRITON_ADDRESS=triton:8001
