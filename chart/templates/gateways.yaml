apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "sakia.labels" . | nindent 4 }}
spec:
  serviceName: {{ printf "%s-controller" .Release.Name | quote }}
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "sakia.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sakia.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ include "sakia.gateway" . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: sakia
          image: {{ required "set image" .Values.image | quote }}
          args: [serve, --config, /etc/sakia/settings/sakia.toml, --log-format, json]
          ports:
            - {name: s3, containerPort: 9000}
            - {name: controller, containerPort: 9001}
          # A large index is checked before the first answer.
          startupProbe:
            httpGet: {path: /health, port: controller}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: controller}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: controller}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/sakia}
            - {name: settings, mountPath: /etc/sakia/settings, readOnly: true}
            - {name: secrets, mountPath: /etc/sakia/secrets, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: {{ .Release.Name | quote }}}
        - name: secrets
          secret:
            secretName: {{ required "set secret to the name of a Secret with the users' keys" .Values.secret | quote }}
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.volume.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.volume.size | quote }}}
