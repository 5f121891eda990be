package workload

import (
	"fmt"
	"strings"
)

// object is a JSON object. It encodes with sorted keys, as attributes do.
type object = map[string]any

// none is an empty block or list.
var none = []any{}

// kind is a resource type, modelled on the AWS provider's.
type kind struct {
	name      string
	mutable   []string // attributes that an update may change; make must vary each
	sensitive string   // the attribute that the provider marks, if any
	make      func(d *dice, name string) object
}

// secretKinds hold one password an instance: two marked sensitive, two not.
var secretKinds = []*kind{
	{"aws_db_instance", []string{"allocated_storage", "instance_class", "engine_version", "password"}, "password", func(d *dice, name string) object {
		host := name + "." + d.hex(12) + "." + region + ".rds.amazonaws.com"
		return object{
			"address": host, "allocated_storage": 20 * d.between(1, 50), "apply_immediately": false, "arn": d.arn("rds", "db:"+name),
			"auto_minor_version_upgrade": true, "availability_zone": d.zone(), "backup_retention_period": 14, "backup_window": "03:00-04:00",
			"ca_cert_identifier": "rds-ca-rsa2048-g1", "copy_tags_to_snapshot": true, "db_name": d.service(), "db_subnet_group_name": name,
			"deletion_protection": true, "endpoint": host + ":5432", "engine": "postgres", "engine_version": fmt.Sprint("16.", d.IntN(9)),
			"final_snapshot_identifier": nil, "id": "db-" + d.text(upper+digits, 26), "identifier": name, "iops": 3000,
			"instance_class": "db." + instanceType(d), "kms_key_id": d.keyARN(), "latest_restorable_time": d.time(),
			"maintenance_window": "sun:04:00-sun:05:00", "multi_az": true, "parameter_group_name": "default.postgres16",
			"password": d.password(), "port": 5432, "publicly_accessible": false, "replicas": none, "status": "available",
			"storage_encrypted": true, "storage_type": "gp3", "timeouts": nil, "username": d.service(), "vpc_security_group_ids": d.ids("sg"),
		}
	}},
	{"aws_ssm_parameter", []string{"value", "version"}, "value", func(d *dice, name string) object {
		path := "/" + name + "/password"
		return object{
			"allowed_pattern": "", "arn": d.arn("ssm", "parameter"+path), "data_type": "text", "description": "Database login of " + name,
			"id": path, "insecure_value": nil, "key_id": d.keyARN(), "name": path, "overwrite": nil, "tier": "Standard",
			"type": "SecureString", "value": d.password(), "version": d.between(1, 40),
		}
	}},
	{"aws_lambda_function", []string{"source_code_hash", "last_modified", "memory_size", "timeout"}, "", func(d *dice, name string) object {
		arn := d.arn("lambda", "function:"+name)
		return object{
			"architectures": []string{"arm64"}, "arn": arn, "dead_letter_config": none, "description": "",
			"environment":       []object{{"variables": object{"DB_HOST": d.ip(), "DB_PASSWORD": d.password(), "LOG_LEVEL": "info"}}},
			"ephemeral_storage": []object{{"size": 512}}, "function_name": name, "handler": "bootstrap", "id": name,
			"invoke_arn":    "arn:aws:apigateway:" + region + ":lambda:path/2015-03-31/functions/" + arn + "/invocations",
			"last_modified": d.time(), "layers": none, "memory_size": 128 * d.between(1, 16), "package_type": "Zip", "publish": false,
			"qualified_arn": arn + ":$LATEST", "reserved_concurrent_executions": -1, "role": d.roleARN(), "runtime": "provided.al2023",
			"source_code_hash": d.text(alphanumeric, 43) + "=", "source_code_size": d.IntN(1 << 24), "timeout": d.between(3, 900),
			"tracing_config": []object{{"mode": "PassThrough"}}, "version": "$LATEST",
			"vpc_config": []object{{"security_group_ids": d.ids("sg"), "subnet_ids": d.ids("subnet"), "vpc_id": d.vpc}},
		}
	}},
	{"aws_ecs_task_definition", []string{"container_definitions", "cpu", "memory", "revision"}, "", func(d *dice, name string) object {
		containers := encode([]object{{
			"name": name, "essential": true, "image": d.account + ".dkr.ecr." + region + ".amazonaws.com/" + name + "@sha256:" + d.hex(64),
			"environment":      []object{{"name": "DB_HOST", "value": d.ip()}, {"name": "DB_PASSWORD", "value": d.password()}},
			"portMappings":     []object{{"containerPort": 8080, "hostPort": 8080, "protocol": "tcp"}},
			"logConfiguration": object{"logDriver": "awslogs", "options": object{"awslogs-group": "/ecs/" + name, "awslogs-region": region}},
		}})
		return object{
			"arn": d.arn("ecs", "task-definition/"+name), "container_definitions": string(containers), "cpu": fmt.Sprint(256 << d.IntN(5)),
			"ephemeral_storage": none, "execution_role_arn": d.roleARN(), "family": name, "id": name, "ipc_mode": "",
			"memory": fmt.Sprint(512 << d.IntN(5)), "network_mode": "awsvpc", "pid_mode": "", "placement_constraints": none,
			"requires_compatibilities": []string{"FARGATE"}, "revision": d.between(1, 300), "skip_destroy": false, "task_role_arn": d.roleARN(), "volume": none,
		}
	}},
}

// plainKinds hold no secret.
var plainKinds = []*kind{
	{"aws_instance", []string{"instance_type", "vpc_security_group_ids", "user_data"}, "", func(d *dice, _ string) object {
		id, ip := d.id("i"), d.ip()
		return object{
			"ami": d.id("ami"), "arn": d.arn("ec2", "instance/"+id), "associate_public_ip_address": false, "availability_zone": d.zone(),
			"cpu_options": []object{{"amd_sev_snp": "", "core_count": 2, "threads_per_core": 2}}, "disable_api_stop": false,
			"disable_api_termination": false, "ebs_block_device": none, "ebs_optimized": true, "enclave_options": []object{{"enabled": false}},
			"hibernation": false, "host_id": "", "iam_instance_profile": d.service(), "id": id, "instance_state": "running",
			"instance_type": instanceType(d), "ipv6_addresses": none, "key_name": "", "launch_template": none,
			"metadata_options": []object{{"http_endpoint": "enabled", "http_put_response_hop_limit": 2, "http_tokens": "required"}},
			"monitoring":       true, "primary_network_interface_id": d.id("eni"), "private_ip": ip, "public_dns": "", "public_ip": "",
			"private_dns": "ip-" + strings.ReplaceAll(ip, ".", "-") + "." + region + ".compute.internal",
			"root_block_device": []object{{
				"delete_on_termination": true, "device_name": "/dev/xvda", "encrypted": true, "iops": 3000, "kms_key_id": d.keyARN(),
				"throughput": 125, "volume_id": d.id("vol"), "volume_size": 10 * d.between(2, 20), "volume_type": "gp3",
			}},
			"source_dest_check": true, "subnet_id": d.id("subnet"), "tenancy": "default", "timeouts": nil, "user_data": d.hex(40),
			"vpc_security_group_ids": d.ids("sg"),
		}
	}},
	{"aws_security_group", []string{"ingress", "egress"}, "", func(d *dice, name string) object {
		id := d.id("sg")
		rule := func() object {
			port := pick(d, 22, 80, 443, 5432, 6379, 8080)
			return object{
				"cidr_blocks": several(d, 1, 3, d.cidr), "description": "From " + d.service(), "from_port": port, "ipv6_cidr_blocks": none,
				"prefix_list_ids": none, "protocol": "tcp", "security_groups": none, "self": false, "to_port": port,
			}
		}
		return object{
			"arn": d.arn("ec2", "security-group/"+id), "description": "Managed by Terraform", "egress": several(d, 1, 2, rule), "id": id,
			"ingress": several(d, 1, 4, rule), "name": name, "name_prefix": "", "owner_id": d.account, "revoke_rules_on_delete": false,
			"timeouts": nil, "vpc_id": d.vpc,
		}
	}},
	{"aws_subnet", []string{"map_public_ip_on_launch"}, "", func(d *dice, _ string) object {
		id := d.id("subnet")
		return object{
			"arn": d.arn("ec2", "subnet/"+id), "assign_ipv6_address_on_creation": false, "availability_zone": d.zone(), "cidr_block": d.cidr(),
			"customer_owned_ipv4_pool": "", "enable_dns64": false, "enable_resource_name_dns_a_record_on_launch": false, "id": id,
			"ipv6_cidr_block": "", "ipv6_native": false, "map_public_ip_on_launch": pick(d, true, false), "outpost_arn": "",
			"owner_id": d.account, "private_dns_hostname_type_on_launch": "ip-name", "timeouts": nil, "vpc_id": d.vpc,
		}
	}},
	{"aws_route_table", []string{"route"}, "", func(d *dice, _ string) object {
		id := d.id("rtb")
		return object{
			"arn": d.arn("ec2", "route-table/"+id), "id": id, "owner_id": d.account, "propagating_vgws": none, "timeouts": nil, "vpc_id": d.vpc,
			"route": several(d, 1, 4, func() object {
				return object{
					"carrier_gateway_id": "", "cidr_block": d.cidr(), "gateway_id": "", "ipv6_cidr_block": "", "nat_gateway_id": d.id("nat"),
					"network_interface_id": "", "transit_gateway_id": "", "vpc_endpoint_id": "", "vpc_peering_connection_id": "",
				}
			}),
		}
	}},
	{"aws_iam_role", []string{"inline_policy", "max_session_duration"}, "", func(d *dice, name string) object {
		trust := encode(object{"Version": "2012-10-17", "Statement": []object{{
			"Action": "sts:AssumeRole", "Effect": "Allow", "Principal": object{"Service": pick(d, "ec2", "lambda", "ecs-tasks") + ".amazonaws.com"},
		}}})
		return object{
			"arn": d.iamARN("role/" + name), "assume_role_policy": string(trust), "create_date": d.time(), "description": "",
			"force_detach_policies": false, "id": name, "inline_policy": []object{{"name": name, "policy": d.policy()}},
			"managed_policy_arns": none, "max_session_duration": 3600 * d.between(1, 12), "name": name, "name_prefix": "", "path": "/",
			"permissions_boundary": "", "unique_id": "AROA" + d.text(upper+digits, 17),
		}
	}},
	{"aws_iam_policy", []string{"policy"}, "", func(d *dice, name string) object {
		arn := d.iamARN("policy/" + name)
		return object{
			"arn": arn, "attachment_count": d.IntN(4), "description": "Access for " + d.service(), "id": arn, "name": name,
			"name_prefix": "", "path": "/", "policy": d.policy(), "policy_id": "ANPA" + d.text(upper+digits, 17),
		}
	}},
	{"aws_s3_bucket", []string{"policy", "force_destroy"}, "", func(d *dice, name string) object {
		return object{
			"acceleration_status": "", "acl": nil, "arn": "arn:aws:s3:::" + name, "bucket": name, "bucket_domain_name": name + ".s3.amazonaws.com",
			"bucket_regional_domain_name": name + ".s3." + region + ".amazonaws.com", "cors_rule": none, "force_destroy": pick(d, true, false),
			"grant": []object{{"id": d.hex(64), "permissions": []string{"FULL_CONTROL"}, "type": "CanonicalUser", "uri": ""}},
			"id":    name, "lifecycle_rule": none, "logging": none, "object_lock_enabled": false, "policy": d.policy(), "region": region,
			"request_payer": "BucketOwner", "timeouts": nil, "versioning": []object{{"enabled": true, "mfa_delete": false}}, "website": none,
		}
	}},
	{"aws_sqs_queue", []string{"policy", "visibility_timeout_seconds"}, "", func(d *dice, name string) object {
		url := "https://sqs." + region + ".amazonaws.com/" + d.account + "/" + name
		return object{
			"arn": d.arn("sqs", name), "content_based_deduplication": false, "delay_seconds": 0, "fifo_queue": false, "id": url,
			"max_message_size": 262144, "message_retention_seconds": 345600, "name": name, "policy": d.policy(), "url": url,
			"redrive_policy":          string(encode(object{"deadLetterTargetArn": d.arn("sqs", name+"-dlq"), "maxReceiveCount": 5})),
			"sqs_managed_sse_enabled": true, "visibility_timeout_seconds": 30 * d.between(1, 30),
		}
	}},
	{"aws_sns_topic", []string{"policy", "display_name"}, "", func(d *dice, name string) object {
		arn := d.arn("sns", name)
		return object{
			"archive_policy": "", "arn": arn, "delivery_policy": "", "display_name": d.service(), "fifo_topic": false, "id": arn,
			"http_failure_feedback_role_arn": "", "http_success_feedback_role_arn": "", "http_success_feedback_sample_rate": 0,
			"kms_master_key_id": d.keyARN(), "name": name, "owner": d.account, "policy": d.policy(), "signature_version": 0, "tracing_config": "",
		}
	}},
	{"aws_kms_key", []string{"policy", "deletion_window_in_days"}, "", func(d *dice, name string) object {
		id := d.uuid()
		return object{
			"arn": d.arn("kms", "key/"+id), "bypass_policy_lockout_safety_check": false, "customer_master_key_spec": "SYMMETRIC_DEFAULT",
			"deletion_window_in_days": d.between(7, 30), "description": "Encrypts " + name, "enable_key_rotation": true, "id": id,
			"is_enabled": true, "key_id": id, "key_usage": "ENCRYPT_DECRYPT", "multi_region": false, "policy": d.policy(), "timeouts": nil,
		}
	}},
	{"aws_dynamodb_table", []string{"read_capacity", "write_capacity"}, "", func(d *dice, name string) object {
		return object{
			"arn": d.arn("dynamodb", "table/"+name), "attribute": []object{{"name": "pk", "type": "S"}, {"name": "sk", "type": "S"}},
			"billing_mode": "PROVISIONED", "deletion_protection_enabled": true, "global_secondary_index": none, "hash_key": "pk", "id": name,
			"name": name, "point_in_time_recovery": []object{{"enabled": true}}, "range_key": "sk", "read_capacity": d.between(1, 200),
			"replica": none, "server_side_encryption": []object{{"enabled": true, "kms_key_arn": d.keyARN()}}, "stream_enabled": false,
			"table_class": "STANDARD", "ttl": []object{{"attribute_name": "expires", "enabled": true}}, "write_capacity": d.between(1, 200),
		}
	}},
	{"aws_lb", []string{"idle_timeout", "security_groups"}, "", func(d *dice, name string) object {
		suffix := "app/" + name + "/" + d.hex(16)
		arn := d.arn("elasticloadbalancing", "loadbalancer/"+suffix)
		return object{
			"access_logs": []object{{"bucket": "logs-" + d.account, "enabled": true, "prefix": name}}, "arn": arn, "arn_suffix": suffix,
			"desync_mitigation_mode": "defensive", "dns_name": name + "-" + d.text(digits, 10) + "." + region + ".elb.amazonaws.com",
			"enable_deletion_protection": true, "enable_http2": true, "id": arn, "idle_timeout": d.between(30, 600), "internal": true,
			"ip_address_type": "ipv4", "load_balancer_type": "application", "name": name, "security_groups": d.ids("sg"),
			"subnets": d.ids("subnet"), "timeouts": nil, "vpc_id": d.vpc, "zone_id": "Z32O12XQLNTSW2",
		}
	}},
	{"aws_lb_target_group", []string{"health_check", "deregistration_delay"}, "", func(d *dice, name string) object {
		suffix := "targetgroup/" + name + "/" + d.hex(16)
		arn := d.arn("elasticloadbalancing", suffix)
		return object{
			"arn": arn, "arn_suffix": suffix, "deregistration_delay": fmt.Sprint(d.between(10, 300)), "id": arn, "name": name, "port": 8080,
			"health_check": []object{{
				"enabled": true, "healthy_threshold": d.between(2, 5), "interval": d.between(5, 60), "matcher": "200", "path": "/healthz",
				"port": "traffic-port", "protocol": "HTTP", "timeout": 5, "unhealthy_threshold": 3,
			}},
			"load_balancing_algorithm_type": "round_robin", "protocol": "HTTP", "slow_start": 0, "target_type": "ip", "vpc_id": d.vpc,
			"stickiness": []object{{"cookie_duration": 86400, "cookie_name": "", "enabled": false, "type": "lb_cookie"}},
		}
	}},
	{"aws_ecs_service", []string{"desired_count", "task_definition"}, "", func(d *dice, name string) object {
		return object{
			"cluster": d.arn("ecs", "cluster/main"), "deployment_circuit_breaker": []object{{"enable": true, "rollback": true}},
			"deployment_maximum_percent": 200, "deployment_minimum_healthy_percent": 100, "desired_count": d.between(1, 20),
			"enable_execute_command": false, "id": d.arn("ecs", "service/main/"+name), "launch_type": "FARGATE", "name": name,
			"load_balancer": []object{{
				"container_name": name, "container_port": 8080, "target_group_arn": d.arn("elasticloadbalancing", "targetgroup/"+name+"/"+d.hex(16)),
			}},
			"network_configuration": []object{{"assign_public_ip": false, "security_groups": d.ids("sg"), "subnets": d.ids("subnet")}},
			"platform_version":      "LATEST", "scheduling_strategy": "REPLICA", "timeouts": nil, "wait_for_steady_state": false,
			"task_definition": d.arn("ecs", fmt.Sprint("task-definition/", name, ":", d.between(1, 300))),
		}
	}},
	{"aws_cloudwatch_log_group", []string{"retention_in_days"}, "", func(d *dice, name string) object {
		path := "/ecs/" + name
		return object{
			"arn": d.arn("logs", "log-group:"+path), "id": path, "kms_key_id": d.keyARN(), "log_group_class": "STANDARD", "name": path,
			"name_prefix": "", "retention_in_days": pick(d, 7, 14, 30, 90, 365), "skip_destroy": false,
		}
	}},
	{"aws_cloudwatch_metric_alarm", []string{"threshold", "evaluation_periods"}, "", func(d *dice, name string) object {
		return object{
			"actions_enabled": true, "alarm_actions": []string{d.arn("sns", "page-"+d.service())}, "alarm_description": "High load on " + name,
			"alarm_name": name, "arn": d.arn("cloudwatch", "alarm:"+name), "comparison_operator": "GreaterThanThreshold",
			"dimensions": object{"InstanceId": d.id("i")}, "evaluation_periods": d.between(1, 10), "id": name, "metric_name": "CPUUtilization",
			"metric_query": none, "namespace": "AWS/EC2", "ok_actions": none, "period": 300, "statistic": "Average",
			"threshold": d.between(50, 99), "treat_missing_data": "missing", "unit": "",
		}
	}},
}

var policyDocument = &kind{name: "aws_iam_policy_document", make: func(d *dice, _ string) object {
	policy := d.policy()
	return object{"id": d.text(digits, 10), "json": policy, "minified_json": policy, "policy_id": nil, "version": "2012-10-17"}
}}

func instanceType(d *dice) string {
	return pick(d, "t3", "m6i", "m7g", "r6g") + "." + pick(d, "large", "xlarge", "2xlarge")
}
