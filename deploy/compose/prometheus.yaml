global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

# The dashboards and alerts know the services by these job names. DNS finds every replica of a scaled service.
scrape_configs:
  - job_name: casework-gateway
    dns_sd_configs: [{names: [gateway], type: A, port: 7479}]
  - job_name: casework-executor
    dns_sd_configs: [{names: [executor], type: A, port: 7479}]
  - job_name: casework-projector
    dns_sd_configs: [{names: [projector], type: A, port: 7479}]
  - job_name: casework-checks
    dns_sd_configs: [{names: [checks], type: A, port: 7479}]
