"""The pictures and the controls of Kaos and Super Kaos."""
