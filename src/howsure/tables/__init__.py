"""The one reader and writer for every table: sample sheets, cohorts and results."""

from howsure.tables.reading import read_table
from howsure.tables.table import Table
from howsure.tables.writing import format_table, write_table

__all__ = ["Table", "format_table", "read_table", "write_table"]
