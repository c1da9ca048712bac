global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: slabscout
    # A service's name resolves to all of its replicas.
    dns_sd_configs:
      - names: [ingest, rules, notifier, api]
        type: A
        port: 8787
        refresh_interval: 10s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: role
