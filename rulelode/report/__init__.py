"""The report: pictures of a run as Plotly figures, and one offline page that holds them with its rules."""
