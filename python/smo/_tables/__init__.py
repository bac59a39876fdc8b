"""The one way in for raw data: any file, frame, array or records become a table.

``sources`` makes a ``table`` of ``column``s, with ``text``, ``delimited``, ``header``, ``totals``
and ``arff`` for files. Cells stay as they came until ``readings`` reads a whole column as
``numbers`` or ``dates``, or ``categories`` and ``labels`` read it as words.
"""
