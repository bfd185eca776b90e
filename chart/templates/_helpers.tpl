{{- define "sakia.labels" -}}
app.kubernetes.io/name: sakia
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The lines of one TOML table. JSON spells text, lists and whole numbers as TOML does, which toToml does not for numbers. */}}
{{- define "sakia.table" -}}
{{- range $name, $value := . }}
{{- if kindIs "map" $value }}
{{- fail (printf "%s is nested; write a setting's name as one key, with its dots (escaped, in --set)" $name) }}
{{- end }}
{{ toJson $name }} = {{ toJson $value }}
{{- end }}
{{- end }}

{{/* What only a restart applies. The pods carry its hash. */}}
{{- define "sakia.gateway" -}}
{{- $advertised := .Values.advertised }}
{{- $protocol := get (dict "http" "PLAINTEXT" "https" "SSL") $advertised.scheme | required "advertised.scheme must be http or https" }}
{{- $host := required "set advertised.host to the name by which clients reach the service" $advertised.host }}
{{- $own := dict
  "listeners" (list "S3://0.0.0.0:9000" "CONTROLLER://0.0.0.0:9001")
  "controller.listener.names" "CONTROLLER"
  "advertised.listeners" (printf "S3://%s:%d" $host (int $advertised.port))
  "advertised.listener.security.protocol.map" (printf "S3:%s" $protocol)
  "state.dir" "/var/lib/sakia/state" }}
{{- include "sakia.table" (merge $own .Values.settings) }}
{{- range $name, $cluster := .Values.clusters | default nil | required "set clusters" }}
{{- if and (gt (int $.Values.replicas) 1) (not (hasKey $cluster "index.topic")) }}
{{- fail (printf "the replicas must share an index; set index.topic for the cluster %s" $name) }}
{{- end }}

[clusters.{{ toJson $name }}]
{{- include "sakia.table" (omit $cluster "topics") }}
{{- end }}
{{- end }}

{{- define "sakia.topics" -}}
{{- range $name, $cluster := .Values.clusters }}
{{- range $pattern, $topics := $cluster.topics }}

[clusters.{{ toJson $name }}.topics.{{ toJson $pattern }}]
{{- include "sakia.table" $topics }}
{{- end }}
{{- end }}
{{- end }}
