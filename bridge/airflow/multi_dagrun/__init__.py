"""What `TriggerMultiDagRunOperator`, its sensors and their triggers share."""
