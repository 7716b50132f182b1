from pmuscan.resolve.index import field_of as field_of
