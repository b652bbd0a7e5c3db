"""What earlier releases stored. Never write these fixtures anew.

`record.py` wrote those of commit 3cc17f1, and `stored.py` those of commit 402c1b5.
"""
