"""What the API serves. `groundqa_common.web.app.create_app` makes an application of it."""

from fastapi import APIRouter, Depends

from groundqa_api.dashboard import routes as dashboard
from groundqa_api.datasets import routes as datasets
from groundqa_api.datasets.building import DatasetUpload, Merge
from groundqa_api.datasets.first_opening import Indexing, once_indexed
from groundqa_api.objects import routes as objects
from groundqa_api.objects.relabelling import Relabelling
from groundqa_api.people import routes as people
from groundqa_api.previews import routes as previews
from groundqa_api.previews.names import NamePreview
from groundqa_api.questions import routes as questions
from groundqa_api.recordings import routes as recordings
from groundqa_api.recordings.storage import RecordingUpload
from groundqa_api.reviews import routes as reviews
from groundqa_api.runs import routes as runs
from groundqa_api.runs.planning import NameFinding, RunPlanning
from groundqa_api.sessions import routes as sessions
from groundqa_common.deletions import Deletion
from groundqa_common.queue.tasks import work_kinds

API_TASKS = work_kinds(
    Merge,
    DatasetUpload,
    RecordingUpload,
    Indexing,
    Relabelling,
    Deletion,
    RunPlanning,
    NameFinding,
    NamePreview,
)

# What a dataset offers is also offered under each of its runs.
_under_datasets = APIRouter()
for _prefix in ("/datasets/{id}", "/runs/{id}"):
    for _router in (questions.router, reviews.router):
        _under_datasets.include_router(
            _router, prefix=_prefix, dependencies=[Depends(once_indexed)]
        )
    for _router in (datasets.downloads, objects.router):
        _under_datasets.include_router(_router, prefix=_prefix)

API_ROUTERS = (
    *(domain.router for domain in (runs, datasets, recordings, previews, people, sessions)),
    dashboard.router,
    _under_datasets,
)
