runQuery(escaped); // b
