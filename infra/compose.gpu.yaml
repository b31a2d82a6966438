x-on-gpu: &on-gpu
  environment:
    WASTELENS_TRITON_GPU: "true"

services:
  detection-1: *on-gpu
  detection-2: *on-gpu
  classification: *on-gpu
  triton:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
