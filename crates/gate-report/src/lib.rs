//! Tells a report: terminal, JUnit, JSON, HTML and Prometheus.
