apiVersion: 1
providers:
  - name: slabscout
    folder: slabscout
    type: file
    options:
      path: /etc/grafana/dashboards
