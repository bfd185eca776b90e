apiVersion: v2
name: sakia
description: A fleet of gateways that show Kafka as a read-only S3 store and an Iceberg catalog
version: 0.1.0
appVersion: 0.1.0
