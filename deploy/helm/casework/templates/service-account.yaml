apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "casework.metadata" (list . "") | nindent 2 }}
automountServiceAccountToken: false
