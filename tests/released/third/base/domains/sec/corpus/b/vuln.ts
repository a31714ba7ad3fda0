runQuery(raw); // b
