runQuery(raw); // e
