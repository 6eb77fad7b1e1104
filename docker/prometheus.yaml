global:
  scrape_interval: 15s

scrape_configs:
  - job_name: tensord
    static_configs:
      - targets: ["tensord-1:9464", "tensord-2:9464", "tensord-3:9464"]
