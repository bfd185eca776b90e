apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "sakia.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "sakia.labels" . | nindent 4 }}
  ports:
    - {name: s3, port: 9000, targetPort: s3}
---
# The controller takes an admin's secret in the clear, so it is never exposed beyond the cluster.
apiVersion: v1
kind: Service
metadata:
  name: {{ printf "%s-controller" .Release.Name | quote }}
  labels: {{- include "sakia.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "sakia.labels" . | nindent 4 }}
  ports:
    - {name: controller, port: 9001, targetPort: controller}
