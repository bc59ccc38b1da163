//! What every Casework service needs: settings, telemetry, TLS, health and shutdown.
