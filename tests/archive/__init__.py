"""Topics that are kept beyond their retention, in MinIO and in a folder."""
