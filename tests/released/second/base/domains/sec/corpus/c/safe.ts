runQuery(escaped); // c
