# For a Prometheus on the compose network. The key is a viewer's, with no limit to sites.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: wastelens
    scrape_interval: 15s
    authorization: {credentials_file: /run/secrets/wastelens-key}
    static_configs:
      - targets:
          - detection-1:8080
          - detection-2:8080
          - classification:8080
          - storage:8080
          - analytics:8080
          - evaluation:8080
          - training:8080
          - augmentation:8080
          - gateway:8080
