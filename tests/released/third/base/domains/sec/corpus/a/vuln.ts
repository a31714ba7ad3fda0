runQuery(raw); // a
