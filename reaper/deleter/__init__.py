"""The one path by which anything is removed."""
