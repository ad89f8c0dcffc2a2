"""One timed document, and its formats: ELAN, TextGrid, SRT, WebVTT, CTM, RTTM and JSON."""
