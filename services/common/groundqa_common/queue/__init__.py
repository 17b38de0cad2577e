"""The cluster's queue: its `batches`, job `leases` and fair `dispatch`.

A *batch* is one user's request, such as a run. It is cut into *jobs*, numbered by position, and
ends with a closing job. The database decides who may do what; the broker only carries the news.
"""
