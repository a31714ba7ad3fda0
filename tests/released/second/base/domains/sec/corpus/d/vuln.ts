runQuery(raw); // d
