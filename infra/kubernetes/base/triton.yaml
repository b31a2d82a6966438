apiVersion: apps/v1
kind: Deployment
metadata: {name: triton}
spec:
  selector:
    matchLabels: {app: triton}
  template:
    metadata:
      labels: {app: triton}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      # A new pod loads the shipped networks before it is ready, and needs no other service for it.
      initContainers:
        - name: export
          image: wastelens
          args: [model, export-triton, /models, --data-dir, /tmp/empty]
          resources:
            limits: {cpu: "1", memory: 1Gi}
          volumeMounts: [{name: models, mountPath: /models}]
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:24.10-py3
          command: [tritonserver]
          args:
            - --model-repository=/models
            - --model-control-mode=explicit
            - --load-model=*
            # One model that is loading must not take the others out of service.
            - --strict-readiness=false
            # A replica stays with one Triton pod for as long as its connection lasts.
            - --grpc-max-connection-age=300000
            - --grpc-max-connection-age-grace=900000
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "4", memory: 8Gi}
          readinessProbe: {httpGet: {path: /v2/health/ready, port: 8000}}
          livenessProbe: {httpGet: {path: /v2/health/live, port: 8000}, timeoutSeconds: 5}
          startupProbe: {httpGet: {path: /v2/health/live, port: 8000}, failureThreshold: 120}
          volumeMounts: [{name: models, mountPath: /models}]
      volumes: [{name: models, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: triton}
spec:
  selector: {app: triton}
  ports: [{name: grpc, port: 8001}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: triton}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: triton}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}
