apiVersion: 1
providers:
  - name: casework
    folder: Casework
    type: file
    options: {path: /etc/casework/dashboards}
