from trimtab.measure.settings.options import Clocks
from trimtab.model.clocks import ClockRecords
from trimtab.model.result import Result
from trimtab.studies.clocks.tables import clock_tables


def run(options: Clocks, records: ClockRecords) -> Result:
    result = clock_tables(records.by_node)
    result.notes += records.notes
    return result
