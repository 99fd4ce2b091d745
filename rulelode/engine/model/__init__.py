"""The one model that every learner returns, and what is done with it: matching, scoring, storing."""
