apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 5s
      # Lists Prometheus's rules under Alerting.
      manageAlerts: true

  - name: Postgres
    uid: postgres
    type: grafana-postgresql-datasource
    url: postgres:5432
    user: slabscout_reader
    jsonData:
      database: slabscout
      sslmode: disable
      postgresVersion: 1500
      maxOpenConns: 5
    secureJsonData:
      password: $DATABASE_READER_PASSWORD
