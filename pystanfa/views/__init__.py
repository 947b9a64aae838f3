"""Text, reports and figures. They read records and fit nothing."""
