"""Run web-platform-tests against the polyfill, and turn its graph cases into data. See docs/conformance.md."""
