runQuery(raw); // c
