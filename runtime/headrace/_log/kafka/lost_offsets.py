"""Notices when an app has run but has no offsets, so that starting would count its input twice."""

from confluent_kafka.admin import AdminClient

from headrace._log.kafka.clients import ClientSettings
from headrace._log.kafka.first_start import record_start
from headrace._log.kafka.lineage_log import LineageLog
from headrace._log.kafka.topics import Topics
from headrace._topology.plan import Plan


def check_offsets_exist(admin: AdminClient, plan: Plan, topics: Topics, settings: ClientSettings) -> bool:
    return record_start(admin, topics, settings, LineageLog(admin, plan, settings).entries)
