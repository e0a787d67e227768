module workload

go 1.16
