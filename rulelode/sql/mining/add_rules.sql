-- Input: supported. The confident ones are rules.
INSERT INTO rules BY NAME FROM supported WHERE CAST(count AS DOUBLE) / antecedent_count >= $min_confidence;
