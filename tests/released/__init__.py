"""What commit 3cc17f1 released. `record.py` wrote these fixtures from it: never write them anew."""
