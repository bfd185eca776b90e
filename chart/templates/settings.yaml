apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "sakia.labels" . | nindent 4 }}
data:
  sakia.toml: |
    {{- include "sakia.gateway" . | trim | nindent 4 }}
    {{- include "sakia.topics" . | indent 4 }}
    {{- range $name, $user := .Values.users | default nil | required "set users" }}

    [users.{{ toJson $name }}]
    {{- include "sakia.table" $user | indent 4 }}
    {{- end }}
