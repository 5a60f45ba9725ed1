"""What only the commands need: checking, moving, explaining and warming entries. No request loads it."""

from tokendex.cache.admin.audit import Auditor as Auditor
from tokendex.cache.admin.bundle import Transfer as Transfer
from tokendex.cache.admin.bundle import export_bundle as export_bundle
from tokendex.cache.admin.bundle import import_bundle as import_bundle
from tokendex.cache.admin.bundle import is_bundle as is_bundle
from tokendex.cache.admin.explain import Neighbours as Neighbours
from tokendex.cache.admin.explain import changed_parts as changed_parts
from tokendex.cache.admin.warming import warmed_entry as warmed_entry
