"""Keep compiled indexes in memory, on disk and in a shared store, and memoise users' own functions.

Only what `__all__` names is public here. The other names are for our other packages, and users import
`IndexCache` and its functions from `tokendex`.
"""

from tokendex.cache.counters import COUNTER_FILES as COUNTER_FILES
from tokendex.cache.counters import MISS as MISS
from tokendex.cache.counters import read_totals as read_totals
from tokendex.cache.disk import Disk as Disk
from tokendex.cache.disk import read_alias as read_alias
from tokendex.cache.entry import Entry as Entry
from tokendex.cache.entry import KeyParts as KeyParts
from tokendex.cache.entry import read_entry as read_entry
from tokendex.cache.faults import reason as reason
from tokendex.cache.filenames import ALIAS as ALIAS
from tokendex.cache.filenames import INDEX as INDEX
from tokendex.cache.filenames import MASKS as MASKS
from tokendex.cache.filenames import VALUE as VALUE
from tokendex.cache.filenames import VOCABULARY as VOCABULARY
from tokendex.cache.filenames import family as family
from tokendex.cache.filenames import vocabulary_name as vocabulary_name
from tokendex.cache.index_cache import Compiler as Compiler
from tokendex.cache.index_cache import IndexCache as IndexCache
from tokendex.cache.index_cache import Tiers as Tiers
from tokendex.cache.index_cache import aget_grammar_index as aget_grammar_index
from tokendex.cache.index_cache import aget_index as aget_index
from tokendex.cache.index_cache import aget_json_index as aget_json_index
from tokendex.cache.index_cache import aget_structure_index as aget_structure_index
from tokendex.cache.index_cache import compile_timed as compile_timed
from tokendex.cache.index_cache import default_cache as default_cache
from tokendex.cache.index_cache import get_grammar_index as get_grammar_index
from tokendex.cache.index_cache import get_index as get_index
from tokendex.cache.index_cache import get_json_index as get_json_index
from tokendex.cache.index_cache import get_source_index as get_source_index
from tokendex.cache.index_cache import get_structure_index as get_structure_index
from tokendex.cache.log import LookUp as LookUp
from tokendex.cache.log import read_log as read_log
from tokendex.cache.memoize.decorator import cache
from tokendex.cache.prometheus import PrometheusCollector
from tokendex.cache.settings import DIRECTORY_VARIABLE as DIRECTORY_VARIABLE
from tokendex.cache.settings import parse_size as parse_size
from tokendex.cache.settings import parse_switch as parse_switch
from tokendex.cache.settings import read_settings as read_settings
from tokendex.cache.stores.eviction import Stored as Stored
from tokendex.cache.stores.eviction import over_bound as over_bound
from tokendex.cache.stores.eviction import with_unused_vocabularies as with_unused_vocabularies
from tokendex.cache.stores.files import FileStore as FileStore

__all__ = ["PrometheusCollector", "cache"]
